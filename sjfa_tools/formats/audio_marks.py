"""The endings and the first bytes by which audio and video are known."""

import re
from pathlib import Path

_ENDINGS = (
    "wav wave wavex w64 rf64 bwf flac sph nist aif aiff aifc au snd caf avr ircam mpc2k paf pvf sd2 sds svx voc wve xi "
    "ogg oga opus spx mp3 mp2 mpga m4a m4b aac amr awb 3ga wma mka weba ac3 wv ape dss gsm "
    "mp4 m4v mov 3gp 3gpp 3g2 webm mkv ogv wmv asf avi flv mpg mpeg mts m2ts"
)
AUDIO_ENDINGS = {f".{ending}" for ending in _ENDINGS.split()}
HEAD_BYTES = 1 << 10
_PLAIN = re.compile(
    rb"(?:RIF[FX]|RF64).{4}WAVE|riff\.\x91|FORM.{4}AIF|NIST_1A|(?:fLaC|OggS|caff|\.snd)[\0-\x04\x80]", re.DOTALL
)
_MEDIA = re.compile(
    rb"ID3[\x02-\x04]|#!AMR|\x1a\x45\xdf\xa3|\x30\x26\xb2\x75\x8e\x66|RIFF.{4}AVI |FLV\x01"
    rb"|wvpk.{4}[\x02-\x10]\x04|MAC .\x0f"
    rb"|.{4}(?:ftyp(?!hei|mif1|msf1|avi[fs]|crx)|moov\0)",  # pictures have this container too
    re.DOTALL,
)
# A frame of MP3 or AAC, or packets of MPEG video. Bare samples can start like these.
_FRAMES = re.compile(
    rb"\xff[\xe2\xe3\xf2\xf3\xfa\xfb][\x10-\xef]|\xff[\xf0\xf1\xf8\xf9][\x40-\x6f]|\0\0\x01\xba[\x20-\x7f]"
    rb"|(?:.{4})?G@[\0\x11].{185}(?:.{4})?G",
    re.DOTALL,
)


def is_audio_name(path: Path) -> bool:
    return path.suffix.lower() in AUDIO_ENDINGS


def has_header(start: bytes) -> bool:
    """Whether these bytes certainly begin audio or video."""
    return bool(_PLAIN.match(start) or _MEDIA.match(start))


def is_media(start: bytes) -> bool:
    """Whether these bytes begin something that only FFmpeg reads to its end."""
    return bool(_MEDIA.match(start) or _FRAMES.match(start))


def has_audio_mark(start: bytes) -> bool:
    return has_header(start) or is_media(start)
