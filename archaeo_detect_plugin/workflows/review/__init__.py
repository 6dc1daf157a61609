"""What follows from a user's verdicts and corrections."""
