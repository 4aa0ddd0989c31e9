# `docker compose up` trains and serves. See docs/deployment.md.
#
# No service names its image. Compose then gives each a tag of its own, so that no two builds
# write one tag at once, and never looks for it in a registry. The images share their layers.
x-build: &build
  context: .
  dockerfile: docker/Dockerfile
  args: [BASE_IMAGE, PROXY_IMAGE, K6_IMAGE, PIP_INDEX_URL, TORCH_INDEX]

x-environment: &environment
  TANDEM_STORE_URL: redis://redis:6379/0
  TANDEM_TRUSTED_PROXIES: ${SUBNET:-172.29.0.0/24}
  TANDEM_PUBLIC: ${TANDEM_PUBLIC:-false}
  TANDEM_CORS_ORIGINS: ${TANDEM_CORS_ORIGINS:-}
  TANDEM_SHOPIFY_SECRET: ${TANDEM_SHOPIFY_SECRET:-}
  TANDEM_WOOCOMMERCE_SECRET: ${TANDEM_WOOCOMMERCE_SECRET:-}
  TANDEM_SEGMENT_WRITE_KEY: ${TANDEM_SEGMENT_WRITE_KEY:-}
  TANDEM_GA4_SECRET: ${TANDEM_GA4_SECRET:-}

x-serving: &serving
  build: {<<: *build, target: serving}
  environment: *environment
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: [no-new-privileges]

x-training: &training
  build: {<<: *build, target: trainer}
  environment:
    <<: *environment
    TRAIN_OPTIONS: ${TRAIN_OPTIONS:-}
  init: true
  healthcheck: {disable: true}

services:
  redis:
    image: ${REDIS_IMAGE:-redis:7.4}
    # A full Redis refuses writes, where one with no limit is killed. The default is half of the
    # machine's memory, since rewriting the append-only file may need as much again.
    command:
      - sh
      - -c
      - >-
        half=$$(awk '/^MemTotal:/ {print int($$2 / 2048)}' /proc/meminfo)mb;
        exec docker-entrypoint.sh redis-server --appendonly yes --appendfsync always
        --maxmemory "$${REDIS_MAXMEMORY:-$$half}" --maxmemory-policy noeviction
    environment:
      REDIS_MAXMEMORY: ${REDIS_MAXMEMORY:-}
    volumes: [redis:/data]
    restart: unless-stopped
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 2s
      retries: 60

  trainer:
    <<: *training
    user: root # only until drop-root.sh has looked at the data folder
    entrypoint: [drop-root.sh]
    command: [first-run.sh]
    volumes:
      - artifacts:/artifacts
      - secrets:/secrets
      - cache:/cache
      - type: bind
        source: ${DATA:-./data}
        target: /data
        read_only: true
        bind: {create_host_path: false} # the engine would make a mistyped folder, owned by root
    depends_on:
      redis: {condition: service_healthy}

  api:
    <<: *serving
    deploy:
      replicas: ${REPLICAS:-1}
    volumes: ["artifacts:/artifacts:ro", "secrets:/secrets:ro"]
    restart: unless-stopped
    stop_grace_period: 15s
    depends_on:
      trainer: {condition: service_completed_successfully}

  proxy:
    build: {<<: *build, target: proxy}
    environment: [MAX_CONNECTIONS_PER_ADDRESS, MAX_NEW_CONNECTIONS_PER_ADDRESS, UNLIMITED_ADDRESSES]
    ports: ["${PUBLISH:-127.0.0.1:8000}:8000"]
    restart: unless-stopped
    depends_on:
      api: {condition: service_healthy}

  retrainer:
    <<: *training
    profiles: [retrain]
    command:
      - sh
      - -c
      - |
        while sleep 1d; do
          tandem train --from-store --if-no-worse $$TRAIN_OPTIONS && tandem models prune
        done
    volumes: ["artifacts:/artifacts", "secrets:/secrets:ro", "cache:/cache"]
    restart: unless-stopped
    depends_on:
      trainer: {condition: service_completed_successfully}

  feed:
    <<: *serving
    profiles: [feed]
    environment:
      <<: *environment
      FEED_URL: ${FEED_URL:-}
      FEED_EVERY: ${FEED_EVERY:-1h}
      FEED_OPTIONS: ${FEED_OPTIONS:-}
    # A fetch that fails changes nothing, and the next one is tried in its turn.
    command:
      - sh
      - -c
      - |
        : "$${FEED_URL:?put the address of the product feed in .env}"
        while :; do
          tandem import --items "$$FEED_URL" $$FEED_OPTIONS
          sleep "$$FEED_EVERY" || exit
        done
    restart: unless-stopped
    healthcheck: {disable: true}
    depends_on:
      trainer: {condition: service_completed_successfully}

  histories:
    <<: *serving
    profiles: [load-test]
    command: [tandem, export, --events, /load/events.jsonl]
    volumes: ["load:/load"]
    healthcheck: {disable: true}
    depends_on:
      trainer: {condition: service_completed_successfully}

  load-test:
    build: {<<: *build, target: load-test}
    profiles: [load-test]
    user: "10001"
    command: [run, --quiet, --no-usage-report, /shop.js]
    environment:
      URL: http://proxy:8000
      EVENTS: /load/events.jsonl
      KEY_FILE: /secrets/TANDEM_SECRET_KEY
      RATES: ${RATES:-50,100,200}
    volumes: ["load:/load:ro", "secrets:/secrets:ro"]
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
