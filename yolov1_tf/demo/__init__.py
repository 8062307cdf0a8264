"""The whole job in miniature, with nothing to download."""

from pathlib import Path

PHOTO = Path(__file__).with_name("chelsea.jpg")  # By Stefan van der Walt, CC0, from scikit-image.
