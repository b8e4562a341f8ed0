"""Models of what communication libraries choose and how long they take, behind one interface."""
