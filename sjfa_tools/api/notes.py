"""What an answer says beside its ratio: why there is none, what was left out, and what to doubt."""

from collections.abc import Iterable

from sjfa_tools.api.answers import RecordingUse
from sjfa_tools.api.engine import EncodedRecording
from sjfa_tools.diarisation.several import EncodedVoice
from sjfa_tools.errors import some
from sjfa_tools.formats.names import as_text
from sjfa_tools.scoring.verifier import UNFAMILIAR, Evidence
from sjfa_tools.sound.spans import Span, duration, rounded, union, within, without
from sjfa_tools.store.names import PRETRAINED

_NOTICEABLE = 0.5  # in a log-likelihood ratio


def use_of(recording: EncodedRecording, voice: EncodedVoice | None = None) -> RecordingUse:
    """Describe which parts of a recording were used. Without a `voice`, none of it was."""
    selection, kept = recording.opened.selection, recording.opened.selection.kept
    used = within(union(voice.turns or kept), kept) if voice else kept[:0]
    parts = used, without(selection.chosen, selection.speech), within(selection.shared, selection.speech)
    return RecordingUse(as_text(recording.opened.name), round(selection.signal.seconds, 2), *map(rounded, parts))


def left_out(use: RecordingUse) -> list[str]:
    reasons = {"which is not speech": use.other_sounds, "which the other side holds too": use.shared}
    return [
        f"{use.source}: left out {duration(union(spans)):.1f} s, {why}, {_when(spans)}"
        for why, spans in reasons.items()
        if spans
    ]


def fault_of(recording: EncodedRecording, is_pretrained: bool) -> str:
    """Return a message that names the recording and says why it cannot be used, or '' if it can."""
    name, fault = recording.opened.name, recording.encoding.fault
    if fault == UNFAMILIAR:
        return f"{name} {fault}; run 'sjfa recalibrate' on recordings like it" + f", or use {PRETRAINED}" * (
            not is_pretrained
        )
    return fault and f"{name} {fault}" + " besides what both sides hold" * bool(len(recording.opened.selection.shared))


def spoilt_enrolment(name: str) -> str:
    remedy = "if that is a greeting, enrol them again without it"
    return f"much of the enrolment of '{name}' is sound that this recording holds too; {remedy}"


def doubts(evidence: Evidence, llr: float, bounds: tuple[float, float]) -> list[str]:
    notes = []
    if (
        abs(evidence.fitted - evidence.cautious) > _NOTICEABLE
        and abs(evidence.cautious - evidence.bounded) < _NOTICEABLE
    ):
        notes.append(
            f"the ratio was weakened from {evidence.fitted:.1f}, since the recordings are damaged or unlike those "
            "of the calibration; 'sjfa recalibrate' fits a calibration to recordings like these"
        )
    if llr in bounds:
        notes.append("the ratio is at its bound: the calibration's trials can support no stronger evidence")
    return notes


def voice_notes(test: EncodedRecording, best: EncodedVoice) -> list[str]:
    if len(test.voices) < 2:
        return []
    return [
        f"there are {len(test.voices)} voices, which the ratio allows for; the best match talks {_when(best.turns)}"
    ]


def choice_needed(known: EncodedRecording) -> str:
    first, second = (_when(voice.turns) for voice in known.voices[:2])
    return (
        f"has {len(known.voices)} voices, and a known speaker's recording must have one. The first talks {first}; the "
        f"second {second}. Run 'sjfa diarise' on it, and choose with --labels RTTM --label NAME; in verify, with "
        "--known-labels and --known-label. If it is one person after all, give --voices one"
    )


def _when(spans: Iterable[Span]) -> str:
    return "at " + some([f"{start:.1f}-{end:.1f} s" for start, end in spans], 4)
