"""Layers that compute the same as Keras's, and train much faster under TensorFlow on a CPU. They are never saved."""

from __future__ import annotations

from typing import Callable

import keras
import tensorflow as tf

_WIDEST_FAST_KERNEL = 3
_LEAST_FUSED_EPSILON = 1.001e-5


class QuickDepthwise(keras.layers.DepthwiseConv2D):
    """oneDNN has no fast code for two of this layer's gradients, and takes 10 to 40 times as long over them."""

    def call(self, images: tf.Tensor) -> tf.Tensor:
        strides, padding = [1, *self.strides, 1], self.padding.upper()

        @tf.custom_gradient
        def convolve(images: tf.Tensor, kernel: tf.Tensor) -> tuple[tf.Tensor, Callable]:
            def gradients(upstream: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
                return (
                    _input_gradient(images, kernel, upstream, strides, padding),
                    _kernel_gradient(images, kernel, upstream, strides, padding),
                )

            return tf.nn.depthwise_conv2d(images, kernel, strides, padding), gradients

        outputs = convolve(images, tf.convert_to_tensor(self.kernel))
        return self.activation(tf.nn.bias_add(outputs, self.bias) if self.use_bias else outputs)


def _input_gradient(
    images: tf.Tensor, kernel: tf.Tensor, upstream: tf.Tensor, strides: list[int], padding: str
) -> tf.Tensor:
    """With a stride, only float32 is fast."""
    if max(strides) > 1:
        kernel, upstream = tf.cast(kernel, tf.float32), tf.cast(upstream, tf.float32)
    gradient = tf.nn.depthwise_conv2d_backprop_input(tf.shape(images), kernel, upstream, strides, padding)
    return tf.cast(gradient, images.dtype)


def _kernel_gradient(
    images: tf.Tensor, kernel: tf.Tensor, upstream: tf.Tensor, strides: list[int], padding: str
) -> tf.Tensor:
    """Only narrow kernels are fast, so a wide one's gradient is worked out a few columns at a time."""
    height, width, channels, _ = kernel.shape
    if width <= _WIDEST_FAST_KERNEL or max(strides) > 1 or padding != "SAME":
        return tf.nn.depthwise_conv2d_backprop_filter(images, kernel.shape, upstream, strides, padding)
    padded = tf.pad(images, [(0, 0), ((height - 1) // 2, height // 2), ((width - 1) // 2, width // 2), (0, 0)])
    strips = []
    for first in range(0, width, _WIDEST_FAST_KERNEL):
        columns = min(_WIDEST_FAST_KERNEL, width - first)
        seen = padded[:, :, first : first + images.shape[2] + columns - 1]
        shape = (height, columns, channels, 1)
        strips.append(tf.nn.depthwise_conv2d_backprop_filter(seen, shape, upstream, strides, "VALID"))
    return tf.concat(strips, axis=1)


class QuickBatchNorm(keras.layers.BatchNormalization):
    """Keras builds batch norm from a dozen operations over the whole map. TensorFlow has it as one."""

    def call(self, images: tf.Tensor, training: bool | None = None, mask: None = None) -> tf.Tensor:
        can_fuse = images.shape.rank == 4 and self.epsilon > _LEAST_FUSED_EPSILON and not self.synchronized
        if not (training and self.trainable and can_fuse):
            return super().call(images, training)
        outputs, mean, sample_variance = tf.compat.v1.nn.fused_batch_norm(
            images, self.gamma, self.beta, epsilon=self.epsilon
        )
        count = tf.cast(tf.size(images) // images.shape[-1], tf.float32)
        for moving, latest in ((self.moving_mean, mean), (self.moving_variance, sample_variance * (1 - 1 / count))):
            moving.assign(self.momentum * moving + (1 - self.momentum) * latest)
        return outputs


STAND_INS = {keras.layers.DepthwiseConv2D: QuickDepthwise, keras.layers.BatchNormalization: QuickBatchNorm}
