"""What any part may need: the error that users see, whole files, receipts, CSV, plug-ins and worker processes."""
