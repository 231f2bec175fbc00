"""Commands in a Kaldi wav.scp. A call of sph2pipe is understood, and any other is left to the shell."""

import getopt
import re
import shlex
import subprocess
from pathlib import Path

from sjfa_tools.errors import SjfaError
from sjfa_tools.formats.audio.recording import Conversion, Recording

_FIRST_WORD = re.compile(r"""(?:[^\s"'|;&]|"[^"]*"|'[^']*')+""")
_LITERAL = re.compile(r"""\\.|'[^']*'|"[^"$`]*\"""")
_SHELL_SYNTAX = re.compile(r"[|&;<>()$`*?\[]|\s~")
_FORMATS = "rif", "wav", "raw", "sph", "au", "aif", "mac"
_CODINGS = {"-p": "", "-u": "ULAW", "-a": "ALAW"}


def parse_sph2pipe(command: str) -> Recording:
    """What a plain call of sph2pipe would give. Raises, with the cause, if the command is anything else."""
    program = _FIRST_WORD.match(command)
    if not program or not re.search(r"""(^|[/\\"'])sph2pipe(\.exe)?["']?$""", program[0]):
        raise SjfaError("this command is not a call of sph2pipe")
    arguments = command[program.end() :]
    if _SHELL_SYNTAX.search(_LITERAL.sub("", arguments)):
        raise SjfaError("this command needs a shell")
    try:
        pairs, files = getopt.gnu_getopt(shlex.split(arguments), "dpuaf:c:t:s:h:")
    except getopt.GetoptError as error:
        raise SjfaError(f"sph2pipe's {error}") from None
    except ValueError:
        raise SjfaError("this command has a quotation that does not end") from None
    options = dict(pairs)
    if "-h" in options:
        raise SjfaError("sph2pipe's option -h is not implemented")
    if len(files) != 1:
        raise SjfaError(f"sph2pipe must be given one file, not {len(files)}")
    if options.get("-c", "1") not in ("1", "2"):
        raise SjfaError(f"sph2pipe's -c must be 1 or 2, not {options['-c']!r}")
    if not (container := options.get("-f", "sph").lower()).startswith(_FORMATS):
        raise SjfaError(f"sph2pipe's -f must be one of {', '.join(_FORMATS)}, not {container!r}")
    codings = [_CODINGS[flag] for flag, _ in pairs if flag in _CODINGS and not container.startswith(("aif", "mac"))]
    conversion = Conversion(_range(options, "-t", float), _range(options, "-s", int), "".join(codings[-1:]))
    channel = {"1": "a", "2": "b"}.get(options.get("-c", ""), "")
    return Recording(Path(files[0]), channel, conversion=conversion if conversion != Conversion() else None)


def run_command(command: str) -> bytes:
    """What a command writes, run in the working folder as Kaldi does."""
    result = subprocess.run(command, shell=True, stdin=subprocess.DEVNULL, capture_output=True)
    if result.returncode or not result.stdout:
        outcome = f"failed with status {result.returncode}" if result.returncode else "wrote nothing"
        last_words = result.stderr.decode(errors="replace").strip().splitlines()[-1:]
        raise SjfaError(": ".join([f"the command {outcome}", *last_words]))
    return result.stdout


def _range[T: (int, float)](options: dict[str, str], flag: str, kind: type[T]) -> tuple[T, T]:
    text = options.get(flag, ":")
    try:
        start, end = (kind(part or 0) for part in text.split(":"))
        if 0 <= start < (end or 1e15) <= 1e15:
            return start, end
    except ValueError:
        pass
    raise SjfaError(f"sph2pipe's {flag} must be START:END, with the end after the start, not {text!r}")
