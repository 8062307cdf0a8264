"""Networks that turn a backbone's features into the output grid."""
