"""Side fields that must earn their way into the maps, each as one question about its value."""
