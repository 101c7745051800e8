"""What any part may need: the error that users see, whole files, receipts, CSV and worker processes."""
