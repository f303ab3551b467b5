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

      # In one block of 2.3 s, the delay is above 2 s for a thousandth of five minutes.
      - alert: EventLoopFroze
        expr: |
          histogram_quantile(0.999,
            sum by (job, instance, process, thread, le) (rate(loopscope_delay_seconds_bucket[5m]))
          ) > 2
          unless
            sum by (job, instance, process, thread) (rate(loopscope_stalled_by_kind_seconds_total{stall_kind=~"expected|loading"}[5m]))
            > sum by (job, instance, process, thread) (rate(loopscope_stalled_by_kind_seconds_total{stall_kind=~"block|overload"}[5m]))
        labels:
          severity: warning
        annotations:
          summary: "A loop on {{ $labels.instance }} stood still for about {{ $value | humanizeDuration }}"
          description: 'Its log has lines of type "hang" and "stall", with the stack.'

      # Quiet while most of the stalled time is inside loop.expect(), or in loading at start-up.
      - alert: EventLoopDelayHigh
        expr: |
          histogram_quantile(0.99,
            sum by (job, instance, process, thread, le) (rate(loopscope_delay_seconds_bucket[5m]))
          ) > 0.1
          unless
            sum by (job, instance, process, thread) (rate(loopscope_stalled_by_kind_seconds_total{stall_kind=~"expected|loading"}[5m]))
            > sum by (job, instance, process, thread) (rate(loopscope_stalled_by_kind_seconds_total{stall_kind=~"block|overload"}[5m]))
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

      # This rule and the next differ in whether the mean stall would reach the threshold, 0.05 s, with a CPU to spare.
      - alert: EventLoopStarvedOfCpu
        expr: |
          sum without (cause) (rate(loopscope_stalled_seconds_total{cause=~"descheduled|suspended"}[5m])) > 0.05
          unless
            sum without (cause) (rate(loopscope_stalled_seconds_total{cause!~"descheduled|suspended"}[5m]))
            / sum without (cause) (rate(loopscope_stalls_total[5m])) >= 0.05
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "A loop on {{ $labels.instance }} is kept off the CPU {{ $value | humanizePercentage }} of the time"
          description: "Look at CPU limits and at what else runs on the machine. Code that blocks now and then would still be named in the log lines of type stall."

      - alert: EventLoopBlockedAndStarvedOfCpu
        expr: |
          sum without (cause) (rate(loopscope_stalled_seconds_total{cause=~"descheduled|suspended"}[5m])) > 0.05
          and
            sum without (cause) (rate(loopscope_stalled_seconds_total{cause!~"descheduled|suspended"}[5m]))
            / sum without (cause) (rate(loopscope_stalls_total[5m])) >= 0.05
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "Code blocks a loop on {{ $labels.instance }}, which is also kept off the CPU {{ $value | humanizePercentage }} of the time"
          description: 'More CPU would only shorten its stalls. Its log lines of type "stall" name the code.'

      - alert: RouteBlocksEventLoop
        expr: sum by (job, instance, route) (rate(loopscope_stalled_by_route_seconds_total[5m])) > 0.05
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.route }} stalls {{ $labels.instance }} {{ $value | humanizePercentage }} of the time"
          description: 'Its log lines of type "stall" name the function. Split its work, or move it to a worker.'

      # Node accepts one connection in each iteration, so this can fire while the delay is low.
      - alert: ConnectionsWaitToBeAccepted
        expr: |
          histogram_quantile(0.9,
            sum by (job, instance, process, thread, le) (rate(loopscope_accept_wait_seconds_bucket[5m]))
          ) > 0.25
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "10% of new connections to {{ $labels.instance }} wait {{ $value | humanizeDuration }} or more to be accepted"
          description: "Keep connections alive, run more processes, or shed load with loopscope/pressure."

      - alert: AcceptQueueFull
        expr: loopscope_accept_queue_length / loopscope_accept_queue_limit > 0.9
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "The accept queue of {{ $labels.instance }} is {{ $value | humanizePercentage }} full"
          description: "The kernel drops connections past the limit, and their clients try again a second or more later. No wait that loopscope measures includes that."

      - alert: ThreadPoolDelayHigh
        expr: |
          histogram_quantile(0.9,
            sum by (job, instance, process, le) (rate(loopscope_thread_pool_delay_seconds_bucket[5m]))
          ) > 0.1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "10% of fs, crypto and zlib work on {{ $labels.instance }} waits {{ $value | humanizeDuration }} or more for a thread"
          description: "Run fewer such jobs at once, or raise UV_THREADPOOL_SIZE before Node starts. More threads than cores will not finish crypto or zlib work sooner."

      - alert: DnsLookupDelayHigh
        expr: |
          histogram_quantile(0.9,
            sum by (job, instance, process, le) (rate(loopscope_thread_pool_dns_delay_seconds_bucket[5m]))
          ) > 0.1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "10% of DNS lookups on {{ $labels.instance }} wait {{ $value | humanizeDuration }} or more for a thread"
          description: "Lookups may use only half of the pool. Keep connections alive, cache the lookups, or raise UV_THREADPOOL_SIZE before Node starts."

      # A wait reaches the histograms only when it is over.
      - alert: ThreadPoolStuck
        expr: max by (job, instance, process) (loopscope_thread_pool_waiting_seconds) > 10
        labels:
          severity: critical
        annotations:
          summary: "Work on {{ $labels.instance }} has waited {{ $value | humanizeDuration }} for the thread pool"
          description: "Every thread is taken. Look for a file system that does not answer, or a long queue of crypto or zlib jobs."

      - alert: GarbageCollectionHigh
        expr: sum without (gc_kind) (rate(loopscope_gc_pause_seconds_sum[5m])) > 0.2
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "A loop on {{ $labels.instance }} collects garbage {{ $value | humanizePercentage }} of the time"
          description: "For minor collections, allocate less or raise --max-semi-space-size. For major ones, look for a leak or a heap near --max-old-space-size."
