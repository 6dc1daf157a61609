"""Reading the layers and tables that users give, in all their forms."""
