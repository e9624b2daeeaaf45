"""MP3, M4A, WebM and video, through FFmpeg's libraries."""

import itertools
from collections.abc import Iterator

import av
import numpy as np

from deep_speech.audio.sources import BadAudioError, TruncatedError

# Only containers that hold their own audio: a playlist would make FFmpeg open other files or URLs.
CONTAINERS = "aac,aiff,amr,asf,au,avi,caf,flac,flv,matroska,mov,mp3,mpeg,mpegts,nistsphere,ogg,w64,wav"
PREROLL_SECONDS = 1.0  # lossy decoders need some history before their output is right
MAX_SHORTFALL_SECONDS = 0.25  # containers round their length, and count codec padding
MAX_BAD_MP3_PACKETS = 8  # tags at the end of an MP3, or between joined ones, reach the decoder as packets


class FfmpegSource:
    """The first audio stream of a local file."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._container = _open(path)
        streams = self._container.streams.audio
        if not streams or not streams[0].codec_context or not streams[0].codec_context.sample_rate:
            self._container.close()
            raise BadAudioError("holds no audio that can be decoded. Convert it to WAV or FLAC")
        self._stream = streams[0]
        self.rate: int = self._stream.codec_context.sample_rate
        self._bad_packets_allowed = MAX_BAD_MP3_PACKETS if self._container.format.name == "mp3" else 0

    def seconds(self) -> float:
        with _open(self._path) as container:  # afresh, since `blocks` may have moved on
            ends = _PacketEnds(container)
            try:
                for packet in container.demux():
                    ends.add(packet)
            except av.FFmpegError as error:
                raise TruncatedError(str(error.strerror).lower()) from error
            ends.check()
            return ends.audio_seconds()

    def blocks(self, first: int, last: int | None) -> Iterator[np.ndarray]:
        converter = av.AudioResampler(format="fltp", rate=self.rate)
        try:
            position, frames = self._frames_from(first)
            for frame in itertools.chain(frames, [None]):
                for converted in converter.resample(frame):
                    block = converted.to_ndarray().T  # [frames, channels]
                    wanted = block[max(first - position, 0) : None if last is None else last - position]
                    position += len(block)
                    if len(wanted):
                        yield wanted
                    if last is not None and position >= last:
                        return
        except av.FFmpegError as error:
            raise TruncatedError("part of it does not decode") from error
        except ValueError as error:
            raise BadAudioError("changes its rate or channels midway. Convert it to WAV or FLAC") from error
        self.seconds()

    def close(self) -> None:
        self._container.close()

    def _decode(self) -> Iterator[av.AudioFrame]:
        bad_packets = 0
        for packet in self._container.demux(self._stream):
            try:
                yield from packet.decode()
            except av.InvalidDataError:
                bad_packets += 1
                if bad_packets > self._bad_packets_allowed:
                    raise

    def _frames_from(self, first: int) -> tuple[int, Iterator[av.AudioFrame]]:
        """Decoded frames that begin at or before sample `first`, and the sample where they begin."""
        frames = self._decode()
        opening = next(frames, None)
        if opening is None:
            return 0, frames
        target = first / self.rate - PREROLL_SECONDS
        if target <= 0 or opening.pts is None or not self._stream.time_base:
            return 0, itertools.chain([opening], frames)
        self._container.seek(opening.pts + int(target / self._stream.time_base), stream=self._stream)
        frames = self._decode()
        landing = next(frames, None)
        if landing is None:
            return first, frames
        if landing.pts is None:
            raise BadAudioError("has no timestamps to find a span by. Convert it to WAV or FLAC")
        position = round((landing.pts - opening.pts) * self._stream.time_base * self.rate)
        return position, itertools.chain([landing], frames)


class _PacketEnds:
    """How far each stream's packets reach, to compare with the length that the container declares."""

    def __init__(self, container: av.container.InputContainer) -> None:
        self._container = container
        self._ends: dict[int, float] = {}

    def add(self, packet: av.Packet) -> None:
        if packet.pts is not None and packet.time_base:
            end = float((packet.pts + (packet.duration or 0)) * packet.time_base)
            self._ends[packet.stream_index] = max(end, self._ends.get(packet.stream_index, end))

    def audio_seconds(self) -> float:
        stream = self._container.streams.audio[0]
        start = float((stream.start_time or 0) * (stream.time_base or 0))
        return max(self._ends.get(stream.index, start) - start, 0.0)

    def check(self) -> None:
        kind = self._container.format.name.split(",")[0]
        declared = (self._container.duration or 0) / av.time_base
        exact = kind in ("mov", "matroska", "caf")  # the others estimate their length from the file's size
        if kind == "mp3":  # a length that needs more bytes than there are came from the encoder's tag
            declared_bytes = declared * (self._container.streams.audio[0].cctx.bit_rate or 0) / 8
            exact = declared_bytes > 1.01 * (self._container.size or 0)
        reached = max(self._ends.values(), default=0.0)
        if exact and reached < declared - MAX_SHORTFALL_SECONDS:
            raise TruncatedError(f"it holds {reached:.2f} of {declared:.2f} s")


def _open(path: str) -> av.container.InputContainer:
    options = {"protocol_whitelist": "file", "format_whitelist": CONTAINERS}
    try:
        return av.open(f"file:{path}", container_options=options)
    except OSError as error:
        raise BadAudioError(f"cannot be read: {error.strerror}") from error
    except av.FFmpegError as error:
        raise BadAudioError(
            "is not audio in a known format, or is truncated. Copy it again, or convert it to WAV or FLAC"
        ) from error
