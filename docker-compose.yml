# The team deployment. docs/deployment.md describes .env.
x-app: &app
  build: .
  init: true
  restart: unless-stopped
  env_file: .env # Every documented variable set there reaches all services.
  environment:
    RIDDLESMITH_HOME: /data
    DATABASE_URL: postgresql://riddlesmith:${POSTGRES_PASSWORD:?set it in .env}@postgres/riddlesmith
    REDIS_URL: redis://redis:6379/0
    RIDDLESMITH_URL: ${RIDDLESMITH_URL:-http://localhost:8000}

x-worker: &worker
  <<: *app
  volumes:
    - /data # One volume per worker, for downloaded models.
  depends_on:
    web: { condition: service_healthy } # it migrates the database first
  healthcheck:
    test: [CMD, riddlesmith, check_worker]
    interval: 60s
    timeout: 20s
    start_period: 30s

services:
  web:
    <<: *app
    command: [riddlesmith, serve, --host, 0.0.0.0, --port, "8000"]
    volumes:
      - data:/data # Backups are written here.
    ports:
      - ${RIDDLESMITH_LISTEN:-127.0.0.1:8000}:8000
    depends_on:
      postgres: { condition: service_healthy }
      redis: { condition: service_healthy }
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:8000/healthz')"]
      interval: 10s
      timeout: 5s
      start_period: 60s

  worker:
    <<: *worker
    command: [riddlesmith, worker]

  crawl-worker:
    <<: *worker
    command: [riddlesmith, worker, --queue, crawl]

  # Runs model jobs on the CPU. With a GPU worker, start none: --scale model-worker=0
  model-worker:
    <<: *worker
    command: [riddlesmith, worker, --queue, gpu]

  gpu-worker:
    <<: *worker
    profiles: [gpu]
    command: [riddlesmith, worker, --queue, gpu]
    deploy:
      resources:
        reservations:
          devices:
            - { driver: nvidia, count: 1, capabilities: [gpu] }

  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: riddlesmith
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, riddlesmith]
      interval: 5s
      retries: 12

  redis:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --save, ""] # Jobs are rows in PostgreSQL, so Redis needs no persistence.
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s
      retries: 12

volumes:
  data:
  postgres:
