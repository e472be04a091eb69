"""The exchanges in a recording or a HAR, with no fold."""

from contextlib import closing

from replayscope.capture import har
from replayscope.capture.exchanges import Rebuilder, RecordedExchange
from replayscope.capture.files import Input, StrPath, naming
from replayscope.core.errors import ReplayscopeError
from replayscope.core.json_values import UNDECODABLE
from replayscope.core.model.frames import Batch, Fetch, Locate
from replayscope.framing.documents import why_not_json
from replayscope.ingest.recognition import recognise
from replayscope.ingest.splitter import Splitter


def read_exchanges(path: StrPath) -> list[RecordedExchange]:
    rebuilder, splitter = Rebuilder(), Splitter()

    def receive(batch: Batch, _: Fetch, locate: Locate) -> None:
        for index in range(len(batch)):
            try:
                if not batch.events[index] and index not in batch.origins:
                    raise ValueError("it is not a frame")
                rebuilder.add(batch.frame(index, 0))
            except UNDECODABLE as error:
                raise ReplayscopeError(f"a frame is damaged: {error}.{locate(index)}") from None

    with naming(path), closing(Input(path)) as source:
        data = b"".join(iter(source.read, b""))
        layout = recognise(bytearray(data[: 2**20]), at_end=True)
        if layout and layout.header:
            splitter.feed(data, receive)
            splitter.finish(receive)
        if found := rebuilder.exchanges or har.exchanges_in(data):
            return found
        if b'"log"' in data[:200] and (why := why_not_json(data)):
            raise ReplayscopeError(f"it is not valid JSON: {why}")
        raise ReplayscopeError(
            "it holds no requests. Replay what `record` wrote, or a HAR; `serve` plays other files"
        )
