package bench;

import com.sun.management.OperatingSystemMXBean;
import java.lang.management.ManagementFactory;
import java.util.stream.LongStream;

/** A measurement in progress, as in internal/load. Times are in nanoseconds. */
final class Turn {
  record Measurement(long sent, long failed, String firstError, long elapsed, long cpu, long p50, long p99) {}

  private static final OperatingSystemMXBean SYSTEM = ManagementFactory.getPlatformMXBean(OperatingSystemMXBean.class);

  private final LongStream.Builder latencies = LongStream.builder();
  private final long cpuBefore = SYSTEM.getProcessCpuTime();
  private final long start = System.nanoTime();
  private final long duration;
  private long attempted;
  private long failed;
  private String firstError;

  Turn(long duration) {
    this.duration = duration;
  }

  boolean over() {
    return System.nanoTime() - start >= duration;
  }

  synchronized void attempted(int n) {
    attempted += n;
  }

  synchronized void failed(Throwable failure) {
    if (failed++ == 0) {
      firstError = failure.toString();
    }
  }

  void answered(long sentAt) {
    long latency = System.nanoTime() - sentAt;
    synchronized (this) {
      latencies.add(latency);
    }
  }

  synchronized Measurement finish() {
    long elapsed = System.nanoTime() - start;
    long cpu = SYSTEM.getProcessCpuTime() - cpuBefore;
    long[] sorted = latencies.build().sorted().toArray();
    return new Measurement(attempted - failed, failed, firstError, elapsed, cpu,
        sorted[sorted.length / 2], sorted[sorted.length * 99 / 100]);
  }
}
