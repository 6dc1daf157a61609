"""`make bench`, and the generated landscape and clean profile that the demo and the tests share with it."""
