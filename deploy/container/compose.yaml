# Two clients share one daemon: `docker compose up`.
# On a GPU: `docker compose -f compose.yaml -f compose.cuda.yaml up`.
name: arrayd

x-common: &common
  build:
    context: ../..
    dockerfile: deploy/container/Dockerfile
  network_mode: none
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-client: &client
  <<: *common
  # Put your own image and program here.
  entrypoint: [arrayd_demo]
  healthcheck:
    disable: true
  volumes:
    - socket:/run/arrayd:ro
  depends_on:
    arrayd:
      condition: service_healthy

services:
  arrayd:
    <<: *common
    command: [--tenant-memory=50%]
    restart: unless-stopped
    volumes:
      - socket:/run/arrayd
      - state:/var/lib/arrayd

  # Each uid is a tenant of its own. The daemon's group, 7420, may use the socket.
  alice:
    <<: *client
    user: "1001:7420"
  bob:
    <<: *client
    user: "1002:7420"

volumes:
  socket:
  state:
