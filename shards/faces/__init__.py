"""From frames to the patient: detections become tracks, tracks become people, and `patient.py` chooses."""
