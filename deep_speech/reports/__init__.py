"""What people read: the page of a run or an evaluation, and the check of manifests."""
