"""One folder for each thing that a user does: settings in, result out. No Qt and no torch."""
