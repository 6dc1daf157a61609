"""One module a job: settings in, result out. No Qt and no torch."""
