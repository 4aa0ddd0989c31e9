"""S3-Rec: a self-attentive next-item model, pre-trained on products' attributes."""
