"""From operators on wires to share-wise operations and as few products as will do."""
