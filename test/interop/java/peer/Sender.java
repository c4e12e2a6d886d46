package peer;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.client.producer.LocalTransactionState;
import org.apache.rocketmq.client.producer.MessageQueueSelector;
import org.apache.rocketmq.client.producer.SendCallback;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.client.producer.TransactionListener;
import org.apache.rocketmq.client.producer.TransactionMQProducer;
import org.apache.rocketmq.client.producer.selector.SelectMessageQueueByHash;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;

/** A running producer that sends in every mode, and reports each transaction check. */
final class Sender implements AutoCloseable {
  enum Mode { SYNC, ASYNC, ONEWAY, BATCH }

  enum Decision {
    UNKNOWN(LocalTransactionState.UNKNOW),
    COMMIT(LocalTransactionState.COMMIT_MESSAGE),
    ROLLBACK(LocalTransactionState.ROLLBACK_MESSAGE);

    final LocalTransactionState state;

    Decision(LocalTransactionState state) {
      this.state = state;
    }
  }

  /** See ProducerConfig in internal/peer. */
  record Config(String group, Decision check) {}

  private static final MessageQueueSelector BY_HASH = new SelectMessageQueueByHash();

  private final TransactionMQProducer producer;

  Sender(Target target, Config config, int timeoutMillis, Consumer<Received> report) throws MQClientException {
    producer = target.aim(new TransactionMQProducer(config.group(), target.signer()));
    producer.setSendMsgTimeout(timeoutMillis);
    producer.setHeartbeatBrokerInterval(1000); // Checks come only after a heartbeat, by default 30 s away.
    producer.setTransactionListener(new TransactionListener() {
      @Override
      public LocalTransactionState executeLocalTransaction(Message half, Object decision) {
        return ((Decision) decision).state;
      }

      @Override
      public LocalTransactionState checkLocalTransaction(MessageExt half) {
        report.accept(Received.of(half));
        return config.check().state;
      }
    });
    producer.start();
  }

  /** Returns the acknowledgements in the order of the payloads; for ONEWAY, none. */
  List<Sent> send(Mode mode, List<Payload> payloads) throws Exception {
    if (mode == Mode.BATCH) {
      return Sent.of(producer.send(payloads.stream().map(Payload::toMessage).toList())).split();
    }
    List<CompletableFuture<SendResult>> results = new ArrayList<>();
    for (Payload payload : payloads) {
      switch (mode) {
        case SYNC -> results.add(CompletableFuture.completedFuture(sendSync(payload)));
        case ASYNC -> results.add(sendAsync(payload));
        default -> sendOneway(payload);
      }
    }
    return results.stream().map(CompletableFuture::join).map(Sent::of).toList();
  }

  private SendResult sendSync(Payload payload) throws Exception {
    return payload.shardingKey() == null
        ? producer.send(payload.toMessage())
        : producer.send(payload.toMessage(), BY_HASH, payload.shardingKey());
  }

  private CompletableFuture<SendResult> sendAsync(Payload payload) throws Exception {
    CompletableFuture<SendResult> future = new CompletableFuture<>();
    SendCallback callback = new SendCallback() {
      @Override
      public void onSuccess(SendResult result) {
        future.complete(result);
      }

      @Override
      public void onException(Throwable failure) {
        future.completeExceptionally(failure);
      }
    };
    if (payload.shardingKey() == null) {
      producer.send(payload.toMessage(), callback);
    } else {
      producer.send(payload.toMessage(), BY_HASH, payload.shardingKey(), callback);
    }
    return future;
  }

  private void sendOneway(Payload payload) throws Exception {
    if (payload.shardingKey() == null) {
      producer.sendOneway(payload.toMessage());
    } else {
      producer.sendOneway(payload.toMessage(), BY_HASH, payload.shardingKey());
    }
  }

  /** The client leaves the offset id out of this result. */
  Sent sendInTransaction(Payload payload, Decision decision) throws MQClientException {
    return Sent.of(producer.sendMessageInTransaction(payload.toMessage(), decision));
  }

  Payload request(Payload payload, int timeoutMillis) throws Exception {
    return Payload.of(producer.request(payload.toMessage(), timeoutMillis));
  }

  @Override
  public void close() {
    producer.shutdown();
  }
}
