"""One real photo, for whatever must run before the user has given any."""

from pathlib import Path

PHOTO = Path(__file__).with_name("chelsea.jpg")  # By Stefan van der Walt, CC0, from scikit-image.
