package agent;

import java.lang.instrument.ClassDefinition;
import java.lang.instrument.Instrumentation;
import javassist.ClassPool;
import javassist.CtClass;

/**
 * Makes a socket that would listen on every interface listen on loopback instead. The servers of
 * 4.9, the proxy and the brokers' replication ports have no setting for that.
 */
public final class LoopbackOnly {
  private static final String BIND = "(Ljava/net/ProtocolFamily;Ljava/io/FileDescriptor;Ljava/net/InetAddress;I)V";

  private LoopbackOnly() {}

  /** Patches the one method through which the JDK binds sockets. If it cannot, the JVM exits. */
  public static void premain(String args, Instrumentation jvm) throws Exception {
    CtClass net = ClassPool.getDefault().get("sun.nio.ch.Net");
    net.getMethod("bind", BIND).insertBefore("if ($3.isAnyLocalAddress()) $3 = java.net.InetAddress.getLoopbackAddress();");
    jvm.redefineClasses(new ClassDefinition(Class.forName(net.getName()), net.toBytecode()));
  }
}
