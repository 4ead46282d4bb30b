# `docker compose up` in this folder serves on http://127.0.0.1:8000. See docs/production.md.
# `docker compose exec service cat /keys/api-key` shows the key that it makes.
name: edformer

x-edformer: &edformer
  build: &build
    context: ..
    dockerfile: docker/Dockerfile
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  redis:
    image: redis:8-alpine
    command: [redis-server, --appendonly, "yes", --appendfsync, always, --maxmemory-policy, noeviction, --save, ""]
    volumes: ["histories:/data"]
    networks: [store]
    healthcheck:
      test: [CMD, redis-cli, -e, ping]
      interval: 2s
      start_period: 5m
    restart: unless-stopped

  # The model's parent folder is what is mounted, because `train` replaces the model's own by renaming.
  model:
    <<: *edformer
    build:
      <<: *build
      args:
        EXTRAS: all
    entrypoint: [ensure-model]
    volumes: ["${MODELS:-models}:/models"]
    network_mode: none
    healthcheck:
      disable: true

  service:
    <<: *edformer
    entrypoint: [with-key, /keys/api-key, edformer]
    command: [serve]
    environment:
      EDFORMER_STORE: redis://redis:6379
      EDFORMER_API_KEY: ${EDFORMER_API_KEY:-}
      EDFORMER_SECOND_API_KEY: ${EDFORMER_SECOND_API_KEY:-}
      EDFORMER_READ_KEY: ${EDFORMER_READ_KEY:-}
      EDFORMER_WORKERS: ${EDFORMER_WORKERS:-1}
      EDFORMER_CACHE_MB: ${EDFORMER_CACHE_MB:-512}
      EDFORMER_ROOT_PATH: ${EDFORMER_ROOT_PATH:-}
      EDFORMER_CORS_ORIGINS: ${EDFORMER_CORS_ORIGINS:-}
    volumes: ["${MODELS:-models}:/models:ro", "compiled:/data", "keys:/keys"]
    networks: [default, store]
    deploy:
      replicas: ${REPLICAS:-2}
    depends_on:
      model:
        condition: service_completed_successfully
      redis:
        condition: service_healthy
    stop_grace_period: 30s  # longer than --drain-seconds
    restart: unless-stopped

  proxy:
    image: haproxy:3.2-alpine
    volumes: ["./haproxy.cfg:/usr/local/etc/haproxy/haproxy.cfg:ro"]
    ports: ["${PUBLISH:-127.0.0.1:8000}:8080"]
    depends_on:
      service:
        condition: service_healthy
    restart: unless-stopped

  locust:
    profiles: [loadtest]
    image: locustio/locust:2.48.0
    user: "10001"  # who owns the key
    working_dir: /mnt
    entrypoint: [sh, with-key, /keys/api-key, locust]
    command: [--locustfile, loadtest/locustfile.py, --host, "http://proxy:8080", --class-picker]
    environment:
      EDFORMER_API_KEY: ${EDFORMER_API_KEY:-}
    volumes: ["../loadtest:/mnt/loadtest:ro", "./with-key:/mnt/with-key:ro", "keys:/keys:ro"]
    ports: ["127.0.0.1:8089:8089"]
    depends_on: [proxy]

networks:
  store:
    internal: true

volumes:
  compiled:
  histories:
  keys:
  models:
