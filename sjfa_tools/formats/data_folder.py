"""A data folder: Kaldi's lists, with enrolment and trials."""

from dataclasses import dataclass


@dataclass(frozen=True)
class DataFolder:
    audio: dict[str, str]  # id: path, relative to the folder
    speakers: dict[str, str]  # id: speaker
    genders: dict[str, str]  # speaker: m or f
    enrolment: dict[str, list[str]]  # model: ids
    trials: list[tuple[str, str, bool]]  # model, id, whether it is a target

    def lists(self) -> dict[str, str]:
        """The text of each list that has any lines, by its file's name."""
        lists = {
            "wav.scp": [" ".join(row) for row in self.audio.items()],
            "utt2spk": [" ".join(row) for row in self.speakers.items()],
            "spk2gender": [" ".join(row) for row in self.genders.items()],
            "enrol": [" ".join([model, *names]) for model, names in self.enrolment.items()],
            "trials": [f"{model} {test} {'target' if same else 'nontarget'}" for model, test, same in self.trials],
        }
        return {name: "\n".join(lines) + "\n" for name, lines in lists.items() if lines}
