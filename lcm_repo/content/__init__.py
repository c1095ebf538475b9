"""Pure functions over message bodies and queries. Nothing here touches a database."""
