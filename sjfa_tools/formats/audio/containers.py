"""Which files are recordings, and which only point at some."""

import re
from pathlib import Path

from sjfa_tools.errors import SjfaError
from sjfa_tools.formats.audio_marks import HEAD_BYTES, has_audio_mark, is_audio_name
from sjfa_tools.formats.reading import head

BARE_ENDINGS = {".raw", ".pcm", ".sw", ".s16", ".l16", ".ad"}
_PLAYLIST_ENDINGS = {".m3u", ".m3u8", ".pls", ".asx", ".wpl", ".xspf", ".mpd", ".ffconcat", ".sdp", ".cue"}

_PLAYLIST = re.compile(
    rb"(?:\xef\xbb\xbf)?\s*(?:#EXTM3U|ffconcat version|\[playlist]|\[Reference]|v=0\r?\no=|<\?wpl"
    rb"|(?:<\?xml[^>]*>\s*)?<(?:MPD|ASX|playlist|smil)\b)",
    re.IGNORECASE,
)


def require_no_playlist(start: bytes, path: Path) -> None:
    if _PLAYLIST.match(start) or (path.suffix.lower() in _PLAYLIST_ENDINGS and not has_audio_mark(start)):
        raise SjfaError("is a playlist, which points at other files or URLs; give the recordings themselves")


def is_recording(path: Path) -> bool:
    """Whether a file is audio by its name or, whatever it is called, by its first bytes."""
    return is_audio_name(path) or (path.is_file() and has_audio_mark(head(path, HEAD_BYTES)))
