"""Keep the facts about a fit, and put them into words."""
