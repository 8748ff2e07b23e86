# POTSHERD_PASSWORD=... docker compose --file deploy/container/compose.yaml up --build
name: potsherd

services:
  potsherd:
    build:
      context: ../..
      dockerfile: deploy/container/Dockerfile
    command:
      - --maxmemory-policy=allkeys-adaptive
      - --admin-port=9121
      - --warm-restart=yes
    environment:
      POTSHERD_REQUIREPASS: ${POTSHERD_PASSWORD:?give the server a password}
    ports:
      - 127.0.0.1:6379:6379
      - 127.0.0.1:9121:9121
    volumes:
      - data:/data
    # There is one shard for each CPU, and `maxmemory` is 75% of the memory.
    cpus: 2
    mem_limit: 1g
    read_only: true
    cap_drop: [ALL]
    security_opt:
      - no-new-privileges:true
      # Docker's own profile refuses io_uring. This one allows it:
      # - seccomp=../kubernetes/seccomp.json
    stop_grace_period: 2m
    restart: unless-stopped

volumes:
  data:
