"""What the drop-in loaders for PyG and DGL share: epochs, workers, requests and the gathering of rows."""
