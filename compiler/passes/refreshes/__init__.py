"""From products to leaves, with the refreshes that each claim needs."""
