# `docker compose up` trains and serves. See docs/deployment.md.
x-tandem: &tandem
  image: tandem
  build:
    context: .
    dockerfile: docker/Dockerfile
    args: [BASE_IMAGE, PIP_INDEX_URL, TORCH_INDEX]
  init: true
  environment:
    TANDEM_STORE_URL: redis://redis:6379/0
    TANDEM_TRUSTED_PROXIES: ${SUBNET:-172.29.0.0/24}
    TANDEM_PUBLIC: ${TANDEM_PUBLIC:-false}
    TANDEM_CORS_ORIGINS: ${TANDEM_CORS_ORIGINS:-}

services:
  redis:
    image: ${REDIS_IMAGE:-redis:7.4}
    command: redis-server --appendonly yes --appendfsync always --maxmemory-policy noeviction
    volumes: [redis:/data]
    restart: unless-stopped
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 2s
      retries: 60

  trainer:
    <<: *tandem
    command: [first-run.sh]
    volumes:
      - artifacts:/artifacts
      - secrets:/secrets
      - cache:/cache
      - ${DATA:-./data}:/data:ro
    healthcheck: {disable: true}
    depends_on:
      redis: {condition: service_healthy}

  api:
    <<: *tandem
    volumes: ["artifacts:/artifacts:ro", "secrets:/secrets:ro"]
    restart: unless-stopped
    stop_grace_period: 15s
    depends_on:
      trainer: {condition: service_completed_successfully}

  proxy:
    image: ${PROXY_IMAGE:-haproxy:3.0}
    volumes: ["./docker/haproxy.cfg:/usr/local/etc/haproxy/haproxy.cfg:ro"]
    ports: ["${PUBLISH:-127.0.0.1:8000}:8000"]
    restart: unless-stopped
    depends_on:
      api: {condition: service_healthy}

  retrainer:
    <<: *tandem
    profiles: [retrain]
    command:
      - sh
      - -c
      - while sleep 1d; do tandem train --from-store --if-no-worse && tandem models prune; done
    volumes: ["artifacts:/artifacts", "secrets:/secrets:ro", "cache:/cache"]
    healthcheck: {disable: true}
    restart: unless-stopped
    depends_on:
      trainer: {condition: service_completed_successfully}

  histories:
    <<: *tandem
    profiles: [load-test]
    command: [tandem, export, --events, /load/events.jsonl]
    volumes: ["load:/load"]
    healthcheck: {disable: true}
    depends_on:
      trainer: {condition: service_completed_successfully}

  load-test:
    image: ${K6_IMAGE:-grafana/k6:1.2.3}
    profiles: [load-test]
    user: "10001"
    command: [run, --quiet, --no-usage-report, /shop.js]
    environment:
      URL: http://proxy:8000
      EVENTS: /load/events.jsonl
      KEY_FILE: /secrets/TANDEM_SECRET_KEY
      RATES: ${RATES:-50,100,200}
    volumes: ["./benchmarks/shop.js:/shop.js:ro", "load:/load:ro", "secrets:/secrets:ro"]
    depends_on:
      histories: {condition: service_completed_successfully}
      proxy: {condition: service_started}

networks:
  default:
    ipam:
      config:
        - subnet: ${SUBNET:-172.29.0.0/24}

volumes:
  artifacts:
  cache:
  load:
  redis:
  secrets:
