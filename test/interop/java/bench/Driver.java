package bench;

import java.util.List;
import java.util.UUID;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.IntStream;
import org.apache.rocketmq.acl.common.AclClientRPCHook;
import org.apache.rocketmq.acl.common.SessionCredentials;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.SendCallback;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.client.producer.SendStatus;
import org.apache.rocketmq.remoting.RPCHook;

/** Sends work through one producer, as Drive in internal/load does. */
final class Driver implements AutoCloseable {
  private static final int TIMEOUT_MILLIS = 30_000;
  private static final int TIMED_SHARE = 61;

  private final Work work;
  private final DefaultMQProducer producer;

  Driver(Work work, boolean autoBatch) throws MQClientException {
    this.work = work;
    RPCHook signer = work.accessKey().isEmpty()
        ? null
        : new AclClientRPCHook(new SessionCredentials(work.accessKey(), work.secretKey()));
    producer = new DefaultMQProducer("bench", signer);
    producer.setNamesrvAddr(work.nameServer());
    producer.setInstanceName(UUID.randomUUID().toString());
    producer.setSendMsgTimeout(TIMEOUT_MILLIS);
    producer.setUseTLS(work.certPem() != null);
    producer.setAutoBatch(autoBatch);
    producer.start();
  }

  /** Sends until the turn is over, and waits for the answers. */
  void drive(Turn turn) throws InterruptedException {
    boolean async = work.mode() == Work.Mode.ASYNC;
    int threads = async ? Math.max(work.senders(), 1) : work.inFlight();
    List<Thread> callers = IntStream.range(0, threads)
        .mapToObj(i -> new Thread(async ? () -> driveAsync(turn, work.inFlight() / threads) : () -> call(turn, i)))
        .toList();
    callers.forEach(Thread::start);
    for (Thread caller : callers) {
      caller.join();
    }
  }

  private void call(Turn turn, int caller) {
    int n = 0;
    for (; !turn.over(); n++) {
      long start = System.nanoTime();
      try {
        check(turn, producer.send(work.message(caller + n)));
      } catch (Exception failure) {
        turn.failed(failure);
      }
      if (work.inFlight() == 1 || (caller + n) % TIMED_SHARE == 0) {
        turn.answered(start);
      }
    }
    turn.attempted(n);
  }

  private void driveAsync(Turn turn, int share) {
    Semaphore window = new Semaphore(share);
    long begin = System.nanoTime();
    int n = 0;
    for (; !turn.over(); n++) {
      window.acquireUninterruptibly();
      boolean paced = work.rate() > 0;
      long start = paced ? sleepUntil(begin + TimeUnit.SECONDS.toNanos(n) / work.rate()) : System.nanoTime();
      Answer answer = new Answer(turn, window, start, paced || n % TIMED_SHARE == 0);
      try {
        producer.send(work.message(n), answer);
      } catch (Exception failure) {
        answer.onException(failure);
      }
    }
    turn.attempted(n);
    window.acquireUninterruptibly(share);
  }

  private record Answer(Turn turn, Semaphore window, long start, boolean timed) implements SendCallback {
    @Override
    public void onSuccess(SendResult result) {
      check(turn, result);
      leave();
    }

    @Override
    public void onException(Throwable failure) {
      turn.failed(failure);
      leave();
    }

    private void leave() {
      if (timed) {
        turn.answered(start);
      }
      window.release();
    }
  }

  private static void check(Turn turn, SendResult result) {
    if (result.getSendStatus() != SendStatus.SEND_OK) {
      turn.failed(new IllegalStateException(result.getSendStatus().name()));
    }
  }

  private static long sleepUntil(long due) {
    while (due - System.nanoTime() > 0) {
      LockSupport.parkNanos(due - System.nanoTime());
    }
    return due;
  }

  @Override
  public void close() {
    producer.shutdown();
  }
}
