"""Where the recipes and configurations are: inside the package when it is installed, and beside it in a checkout."""

from pathlib import Path

PACKAGE = Path(__file__).parent
_HOME = PACKAGE if (PACKAGE / "recipes").is_dir() else PACKAGE.parent
RECIPES, CONFIGS = _HOME / "recipes", _HOME / "configs"


def config_path(given: Path) -> Path:
    """The manual's `configs/NAME` is the shipped file, unless the working folder has one of that name."""
    is_shipped = given.parts[:1] == ("configs",) and not given.exists() and (_HOME / given).is_file()
    return _HOME / given if is_shipped else given
