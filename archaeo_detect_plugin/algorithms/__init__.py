"""The Processing algorithms: parameters, help and styles."""
