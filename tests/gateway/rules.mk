# Shares buckets with a real Spring Cloud Gateway of each key layout. It needs Java 17 and Maven.

GATEWAYS := target/gateway/4.1.9/built target/gateway/4.3.0/built

.PHONY: gateway

gateway: servers $(GATEWAYS)
	cargo test --locked -p rillgate-tests --features redis --test gateway -- --nocapture --test-threads=1

target/gateway/4.1.9/built: SPRING := -Dboot=3.3.13 -Dstarter=spring-cloud-starter-gateway
target/gateway/4.3.0/built: SPRING := -Dboot=3.5.16 -Dstarter=spring-cloud-starter-gateway-server-webflux

target/gateway/%/built: tests/gateway/pom.xml tests/gateway/Gateway.java tests/gateway/rules.mk
	rm -rf $(@D)
	mvn --batch-mode --quiet --file $< -Dgateway=$* $(SPRING) -DoutputDirectory=$(CURDIR)/$(@D)/lib \
		org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies
	javac -proc:none -cp '$(@D)/lib/*' -d $(@D)/classes tests/gateway/Gateway.java
	touch $@
