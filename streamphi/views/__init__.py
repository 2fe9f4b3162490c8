"""What people see of a learner: JSON documents, drawings and the page."""
