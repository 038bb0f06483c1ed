"""Independent answers, and one synthesis of them."""
