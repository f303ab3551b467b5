FROM node:24-slim
WORKDIR /app
COPY package*.json loopscope-*.tgz ./
RUN npm ci --omit=dev
COPY . .
RUN install --directory --owner node /var/lib/loopscope
USER node
ENV NODE_OPTIONS="--require loopscope/register"
ENV LOOPSCOPE_PORT=9464
ENV LOOPSCOPE_HOST=0.0.0.0
ENV LOOPSCOPE_DIR=/var/lib/loopscope
CMD ["node", "app.js"]
