resources: [api.yaml, redis.yaml, training.yaml]
images:
  - name: tandem
    newName: registry.example/tandem # where you pushed the image
    newTag: 0.1.0
