"""What optimisers are run on."""
