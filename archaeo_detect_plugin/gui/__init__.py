"""The plugin's menu and panels."""
