"""The app, driven by keys and read from its screen."""

import asyncio
import time

from replayscope.tui.app import ReplayscopeApp


class User:
    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app

    @property
    def screen(self):
        return "\n".join(
            strip.text.rstrip() for strip in self.app.screen._compositor.render_strips()
        )

    async def sees(self, *words):
        deadline = time.monotonic() + 20
        while not all(word in self.screen for word in words):
            assert time.monotonic() < deadline, f"{words} never showed on\n{self.screen}"
            await asyncio.sleep(0.02)

    async def types(self, key, words):
        await self.pilot.press(key)
        self.app.screen.query_one("Input").value = words
        await self.pilot.press("enter")


def drive(opening, story, size=(130, 40)):
    async def main():
        async with ReplayscopeApp(opening).run_test(size=size, notifications=True) as pilot:
            await story(User(pilot), pilot.press)

    asyncio.run(main())
