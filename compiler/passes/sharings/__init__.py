"""Boolean or additive shares for every secret, and the conversions between them."""
