"""Everything that users look at: the storyboard, the player, figures, widgets and exports."""
