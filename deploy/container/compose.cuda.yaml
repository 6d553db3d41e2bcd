# Gives the daemon, and none of its clients, a GPU. It needs the NVIDIA Container Toolkit.
services:
  arrayd:
    image: arrayd:cuda
    build:
      args:
        CUDA: "13.0"
    command: [--tenant-memory=50%, "--device=cuda:0"]
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: 1
              capabilities: [gpu]
