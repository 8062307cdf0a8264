"""Where a box is going: a small Kalman filter that runs on seconds, not on frames."""

from __future__ import annotations

import math
from typing import Sequence

Box = Sequence[float]  # xyxy

# The filter's unit of length is the box's own size, so the same figures suit near and far objects. All are variances.
_POSITION_NOISE = 0.007  # Of a detected box's centre.
_POSITION_DRIFT = 0.005  # Added each second, for a shaking camera.
_FIRST_SPEED = 3.0  # Of a new object's speed, in sizes a second.
_ACCELERATION = 0.08  # Added to the speed each second.
_SWERVE = 4.0  # How much more is added while the boxes keep landing to one side of the prediction.
_SWERVE_SECONDS = 0.3
_FAR = 6.0  # A box's centre is far from the prediction at this squared distance, in standard deviations.
# How long the smoothed height and shape take to follow a change. A walker's shape changes with every step.
_HEIGHT_SECONDS = 0.12
_SHAPE_SECONDS = 0.4
# How far a detected box usually is from the truth, as a share of its width or height.
_X_ERROR, _Y_ERROR, _WIDTH_ERROR, _HEIGHT_ERROR = 0.33, 0.04, 0.7, 0.08
_LEAST_ERROR = 0.015  # A small box is no more exact than this share of the frame's height.


class Motion:
    """A box that moves at a nearly constant speed. Plain floats are several times faster than numpy at this size,
    and fastest when they are not mixed with integers.

    Both axes are measured equally well, so they share one 2×2 covariance of position and speed.
    """

    def __init__(self, box: Box, size_wh: tuple[int, int]) -> None:
        self._least_variance = (_LEAST_ERROR * size_wh[1]) ** 2
        left, top, right, bottom = box
        self.x, self.y = (left + right) * 0.5, (top + bottom) * 0.5
        self.width, self.height = right - left, bottom - top
        self._x_speed = self._y_speed = self._x_bias = self._y_bias = self._unseen_seconds = 0.0
        self._position_variance, self._covariance, self._speed_variance = _POSITION_NOISE, 0.0, _FIRST_SPEED
        self._boxes = 1
        self.predict(0.0)

    @property
    def box(self) -> Box:
        half_width, half_height = self.width * 0.5, self.height * 0.5
        return self.x - half_width, self.y - half_height, self.x + half_width, self.y + half_height

    def predict(self, seconds: float) -> None:
        """Move on in time, and grow less sure. `x_spread` and `y_spread` are the variances of the next box's centre."""
        area = self.width * self.height
        push = _ACCELERATION * seconds
        if not self._unseen_seconds:
            push += _SWERVE * seconds * (self._x_bias * self._x_bias + self._y_bias * self._y_bias) / area
        self.x += self._x_speed * seconds
        self.y += self._y_speed * seconds
        self._position_variance += seconds * (
            2.0 * self._covariance + seconds * (self._speed_variance + push / 3.0) + _POSITION_DRIFT
        )
        self._covariance += seconds * (self._speed_variance + push * 0.5)
        self._speed_variance += push
        self._unseen_seconds += seconds
        spread = self._position_variance * area + self._least_variance
        x_error, y_error = _X_ERROR * self.width, _Y_ERROR * self.height
        self.x_spread, self.y_spread = spread + x_error * x_error, spread + y_error * y_error

    def surprise(self, box: Box, enough: float) -> float:
        """Return the squared distance of `box` from the prediction, in standard deviations, or at least `enough`."""
        left, top, right, bottom = box
        x_miss, y_miss = (left + right) * 0.5 - self.x, (top + bottom) * 0.5 - self.y
        of_place = x_miss * x_miss / self.x_spread + y_miss * y_miss / self.y_spread
        if of_place >= enough:
            return of_place
        wider, taller = math.log((right - left) / self.width) / _WIDTH_ERROR, math.log((bottom - top) / self.height)
        height_spread = _HEIGHT_ERROR * _HEIGHT_ERROR + 4.0 * self._least_variance / (self.height * self.height)
        return of_place + (wider * wider + taller * taller / height_spread) / (1.0 + self._unseen_seconds)

    def doubt(self) -> None:
        """Forget the speed, when a box shows that the object has not gone where it was heading."""
        self._position_variance += _FIRST_SPEED * self._unseen_seconds**2
        self._covariance += _FIRST_SPEED * self._unseen_seconds
        self._speed_variance += _FIRST_SPEED

    def is_far_from(self, box: Box) -> bool:
        x_miss, y_miss = (box[0] + box[2]) / 2 - self.x, (box[1] + box[3]) / 2 - self.y
        return x_miss**2 / self.x_spread + y_miss**2 / self.y_spread > _FAR

    def correct(self, box: Box) -> None:
        """Move towards a detected box, by as much as it is more certain than the prediction."""
        left, top, right, bottom = box
        x_miss, y_miss = (left + right) * 0.5 - self.x, (top + bottom) * 0.5 - self.y
        total_variance = self._position_variance + _POSITION_NOISE
        position_gain, speed_gain = self._position_variance / total_variance, self._covariance / total_variance
        self.x += position_gain * x_miss
        self.y += position_gain * y_miss
        self._x_speed += speed_gain * x_miss
        self._y_speed += speed_gain * y_miss
        self._speed_variance -= speed_gain * self._covariance
        self._covariance *= 1.0 - position_gain
        self._position_variance *= 1.0 - position_gain

        seconds, self._unseen_seconds = self._unseen_seconds, 0.0
        share = seconds / (seconds + _SWERVE_SECONDS)
        self._x_bias += share * (x_miss - self._x_bias)
        self._y_bias += share * (y_miss - self._y_bias)

        self._boxes += 1
        plain_mean = 1 / self._boxes  # While a track is young, its first box must not outweigh the others.
        shape = self.width / self.height
        shape += max(plain_mean, seconds / (seconds + _SHAPE_SECONDS)) * ((right - left) / (bottom - top) - shape)
        share = min(seconds / (seconds + _HEIGHT_SECONDS), 0.5)  # However slow the source, one box is only a guess.
        self.height += max(plain_mean, share) * (bottom - top - self.height)
        self.width = shape * self.height
