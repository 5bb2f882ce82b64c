FROM python:3.14-slim

ENV PYTHONUNBUFFERED=1 RIDDLESMITH_HOME=/data HF_HOME=/data/huggingface
# The quiz embeds a subset of this font for rare characters.
RUN apt-get update && apt-get install -y --no-install-recommends fonts-hanazono \
    && rm -rf /var/lib/apt/lists/*
WORKDIR /source
COPY requirements.txt .
RUN pip install --no-cache-dir -r requirements.txt
COPY . .
RUN pip install --no-cache-dir --no-deps . \
    && useradd --create-home riddlesmith \
    && install -d -o riddlesmith -m 700 /data

USER riddlesmith
WORKDIR /home/riddlesmith
EXPOSE 8000
CMD ["riddlesmith", "up", "--host", "0.0.0.0"]
