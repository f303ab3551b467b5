groups:
  - name: loopscope
    rules:
      # Only loopscope/register has this gauge. Elsewhere a stuck loop fails the scrape, and `up` is 0.
      - alert: EventLoopStuck
        expr: loopscope_unresponsive_seconds > 10
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} {{ $labels.process }}/{{ $labels.thread }} has been stuck for {{ $value | humanizeDuration }}"
          description: 'Its log has a line of type "hang", with the stack.'

      - alert: EventLoopDelayHigh
        expr: |
          histogram_quantile(0.99,
            sum by (job, instance, process, thread, le) (rate(loopscope_delay_seconds_bucket[5m]))
          ) > 0.1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "1% of events on {{ $labels.instance }} wait {{ $value | humanizeDuration }} or more"
          description: 'Its log lines of type "stall" name the code that blocks.'

      - alert: EventLoopSaturated
        expr: 1 - rate(loopscope_wait_seconds_total[5m]) / rate(loopscope_elapsed_seconds_total[5m]) > 0.9
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "A loop on {{ $labels.instance }} is busy {{ $value | humanizePercentage }} of the time"
          description: "Add capacity, or see which phase takes the time."

      - alert: EventLoopStarvedOfCpu
        expr: sum without (cause) (rate(loopscope_stalled_seconds_total{cause=~"descheduled|suspended"}[5m])) > 0.05
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "A loop on {{ $labels.instance }} is kept off the CPU {{ $value | humanizePercentage }} of the time"
          description: "The code is not to blame. Look at CPU limits and at what else runs on the machine."
