"""The one position that every pane follows."""

import threading
import time

from replayscope.core.query.history import History
from replayscope.core.query.navigation import Axis, pause_between
from replayscope.core.query.snapshot import Moment, Snapshot
from replayscope.present.explorer.landmarks import NO_LANDMARKS, landmarks


class Playhead:
    def __init__(self, history: History) -> None:
        self.history, self.axis = history, Axis(history)
        self.snapshot: Snapshot = history.at()
        self.is_following = True
        self.left_at = 0
        """The number of frames when the playhead left the live end."""
        self.speed = 1.0
        self.landmarks = NO_LANDMARKS
        self._due: float | None = None
        self._survey: threading.Thread | None = None
        self._survey_after = 0.0
        self._seen = history.version

    @property
    def moment(self) -> Moment:
        return self.snapshot.moment

    @property
    def is_playing(self) -> bool:
        return self._due is not None

    def go(self, moment: Moment) -> None:
        if self.is_following:
            self.is_following, self.left_at = False, self.snapshot.frame
        self.snapshot, self._due = self.history.at(moment), None

    def follow(self) -> None:
        self.snapshot, self.is_following, self._due = self.history.at(), True, None

    def toggle_play(self, *, is_live: bool) -> None:
        if self.is_playing or (self.is_following and is_live):
            self.go(self.moment)
            return
        self.go(
            Moment(0) if self.moment == self.history.moments.last and not is_live else self.moment
        )
        self._due = time.monotonic()

    def change_speed(self, factor: float) -> None:
        self.speed = min(64.0, max(0.125, self.speed * factor))

    def advance(self) -> bool:
        """Keep up with new frames, or play on. Returns whether the playhead moved."""
        before, moments, now = self.moment, self.history.moments, time.monotonic()
        moment, due = before, self._due
        while due is not None and due <= now and time.monotonic() < now + 0.02:
            if moment == moments.last:
                self.is_following, due = True, None
            else:
                moment = moments.after(moment)
                due += pause_between(self.history, moment, moments.after(moment)) / self.speed
        self._due = due and max(due, now - 0.2)
        moment = moments.last if self.is_following else moment
        seen, self._seen = self._seen, self.history.version
        # What is open at the live end grows older even when no frame comes.
        has_moved = moment != before or (self.is_following and seen != self._seen)
        if has_moved:
            self.snapshot = self.history.at(moment)
        return has_moved

    def survey(self, *, now: bool = False) -> None:
        """Bring the landmarks up to date, off the screen's thread and never hogging the CPU."""
        if now and self._survey:
            self._survey.join()
        is_busy = self._survey is not None and self._survey.is_alive()
        if self.landmarks.version == self.history.version or is_busy:
            return
        if now:
            self._find_landmarks()
        elif time.monotonic() >= self._survey_after:
            self._survey = threading.Thread(target=self._find_landmarks, daemon=True)
            self._survey.start()

    def _find_landmarks(self) -> None:
        began = time.monotonic()
        self.landmarks = landmarks(self.history, self.axis)
        self._survey_after = time.monotonic() + 9 * (time.monotonic() - began)
