# The user's settings for their tools come along under `hedgefs run`, and their secrets do not.
# shellcheck disable=SC2016,SC2088 # scripts are expanded in the sandbox, and ~ by git
# shellcheck disable=SC2030,SC2031 # each test has its own variables

load harness
load sandbox
load tools

SETTINGS='plain = "kept"
# token = sesame
//example.invalid/:_authToken=sesame
_auth = sesame
index = "https://me:sesame@example.invalid/simple" # sesame
GOPROXY=https://sesame@example.invalid,direct
inline = { index = "x", token = "sesame" }
password = """
sesame
"""
list = [
  "a", # sesame
]
password: sesame
  sesame
  sesame==
[env]
API_KEY.value = "sesame"
[env.DB_PASS]
value = "sesame"
[secrets.db]
value = "sesame"
[env.API_KEY]
value = "sesame"'

MAVEN_SETTINGS='<?xml version="1.0"?>
<settings xmlns="http://maven.apache.org/SETTINGS/1.0.0"><!-- sesame -->
  <servers><server><id>kept</id><username>sesame</username><password><![CDATA[sesame]]></password>
    <configuration><httpHeaders><property><value>sesame</value></property></httpHeaders></configuration>
  </server></servers>
  <proxies><proxy><host>proxy.invalid</host><username>sesame</username><password>sesame</password></proxy></proxies>
  <mirrors><mirror><url>https://me:sesame&#64;example.invalid/?a&amp;b</url></mirror></mirrors>
  <profiles><profile><properties>
    <gpg.passphrase>sesame</gpg.passphrase><sonar.login>sesame</sonar.login><mine>sesame</mine>
  </properties></profile></profiles>
</settings>'

GRADLE_SETTINGS='# sesame
org.gradle.jvmargs : -Da=kept \
    -Xmx1g
systemProp.https.proxyHost proxy.invalid
systemProp.https.proxyUser=sesame
systemProp.https.proxyPassword=a\
    https://sesame
systemProp.org.gradle.project.mine=sesame
systemProp.jarsigner.storepass=sesame
mine=sesame
chatWebhookUrl=https://example.invalid/sesame
mirror=https\://me\:sesame@example.invalid/'

YARN_SETTINGS='npmRegistryServer: "https://me:sesame@kept.invalid" # sesame
npmAuthToken: >-
  sesame
npmScopes:
  auth: {npmRegistryServer: "https://auth.invalid", npmAuthIdent: sesame}
npmRegistries:
  //kept.invalid:
    npmAuthToken: "${NPM_TOKEN}"
unsafeHttpWhitelist: [a.invalid]
enableScripts: false'

YARNRC_SETTINGS='# sesame
registry "https://me:sesame@kept.invalid"
"//kept.invalid/:_authToken" sesame
username sesame
"@auth:registry" "https://auth.invalid"
strict-ssl false'

settings_for() {
	case $1 in
	*.xml) echo "$MAVEN_SETTINGS" ;;
	*.properties) echo "$GRADLE_SETTINGS" ;;
	*/init.gradle*) echo 'repositories { maven { url = uri("https://kept.invalid") } }' ;;
	*.yml) echo "$YARN_SETTINGS" ;;
	*/.yarnrc) echo "$YARNRC_SETTINGS" ;;
	*) echo "$SETTINGS" ;;
	esac
}

carried_without_secrets() {
	local place
	for place; do write_file "$place" "$(settings_for "$place")" 600; done
	remember_home
	run -0 hedgefs run sh -c 'grep -Rs sesame ~ "$O"; grep -Rls kept ~ "$O" | wc -l'
	same "$output" "$#"
	fenced 'grep -Rls kept ~ "$O" | while read -r file; do echo run >>"$file"; done'
	home_unchanged
}

@test "every file of settings comes without its secrets, and cannot be changed on the host" {
	mapfile -t PLACES < <(usual_places SETTINGS)
	carried_without_secrets "${PLACES[@]}"
	run -0 hedgefs check
	for place in "${PLACES[@]}"; do holds "$output" "copy without secrets: $place"; done
}

@test "so does every file that a variable moves out of the home" {
	moved_places "$O" SETTINGS
	carried_without_secrets "${PLACES[@]}"
}

@test "what is left of a file is valid, with CRLF too" {
	write_file "$HOME/.cargo/config.toml" "$(grep -v -e '^//' -e '^GO' -e '^password:' -e '^  ses' <<<"$SETTINGS" | sed 's/$/\r/')"
	same "$(fenced 'python3 -c "import sys, tomllib; print(tomllib.load(sys.stdin.buffer))" <~/.cargo/config.toml')" \
		"{'plain': 'kept', 'index': 'https://example.invalid/simple', 'list': ['a'], 'env': {}}"
}

@test "npm has the user's registry and certificates, and a token only through a variable that is passed" {
	write_file "$HOME/certs/ca.pem" certificate
	write_file "$HOME/.npmrc" "@team:registry=https://example.invalid/@team/
//example.invalid/:_authToken=\${NPM_TOKEN}
cafile=$HOME/certs/ca.pem"
	export NPM_TOKEN=sesame
	same "$(fenced 'npm config get @team:registry; ! grep Token ~/.npmrc; cat "$(sed -n s/cafile=//p ~/.npmrc)"')" \
		$'https://example.invalid/@team/\ncertificate'
	hedgefs run --env NPM_TOKEN grep -qF '${NPM_TOKEN}' "$HOME/.npmrc"
}

@test "both yarns have the user's registries, and a token only through a variable that is passed" {
	use_tools yarn
	write_file "$HOME/own/yarn.js" 'process.exit(1)'
	write_file "$HOME/.yarnrc" "$YARNRC_SETTINGS"$'\r\n'"cache-folder \"$HOME/own\""
	write_file "$HOME/.yarnrc.yml" "$YARN_SETTINGS"$'\nyarnPath: own/yarn.js'
	export NPM_TOKEN=sesame
	ask() { hedgefs run -q --ro "$TOOLS" "${@:3}" sh -fec "for key in $2; do node $TOOLS/node_modules/$1/bin/yarn.js config get \$key; done"; }
	same "$(ask yarn 'registry @auth:registry strict-ssl cache-folder' | xargs)" \
		'https://kept.invalid https://auth.invalid false undefined'
	same "$(ask @yarnpkg/cli-dist "npmRegistryServer npmScopes[\\'auth\\'].npmRegistryServer enableScripts unsafeHttpWhitelist[0]" | xargs)" \
		'https://kept.invalid https://auth.invalid false a.invalid'
	same "$(ask @yarnpkg/cli-dist "'npmRegistries[\"//kept.invalid\"].npmAuthToken --no-redacted'" --env NPM_TOKEN)" sesame
}

@test "Java reads the user's Gradle properties, and a script comes whole or is told to stay out" {
	write_file "$HOME/.gradle/gradle.properties" "${GRADLE_SETTINGS//$'\n'/$'\r\n'}"$'\n'"org.gradle.java.home=$O"
	write_file "$HOME/.gradle/init.gradle" "def pass = 'sesame'; println url"
	echo 'class P { public static void main(String[] a) throws Exception { var p = new java.util.Properties();
		p.load(System.in); System.out.println(new java.util.TreeMap<>(p)); } }' >P.java
	run -0 hedgefs run sh -c '! grep -Rs sesame ~ && java P.java <~/.gradle/gradle.properties'
	holds "$output" "$HOME/.gradle/init.gradle is left out, since it may hold a secret"
	same "${lines[-1]}" '{mirror=https://example.invalid/, org.gradle.jvmargs=-Da=kept -Xmx1g, systemProp.https.proxyHost=proxy.invalid}'
	same "$(hedgefs run true 2>&1)" ''
	hedgefs run -q --ro "$HOME/.gradle/init.gradle" grep -q sesame "$HOME/.gradle/init.gradle"
}

@test "settings that cannot be parsed stay out with their earlier copy, and are told" {
	write_file "$HOME/.yarnrc.yml" 'a: sesame'
	fenced 'grep -q sesame ~/.yarnrc.yml'
	write_file "$HOME/.m2/settings.xml" '<settings><mirrors>sesame</settings>'
	write_file "$HOME/.yarnrc.yml" 'a: [sesame'
	run -0 hedgefs run sh -c '! grep -Rs sesame ~'
	for file in .m2/settings.xml .yarnrc.yml; do holds "$output" "$HOME/$file is left out: its syntax"; done
}

@test "settings whose parser is missing stay out, and the library is named" {
	write_file "$HOME/.m2/settings.xml" "$MAVEN_SETTINGS"
	write_file "$HOME/.yarnrc.yml" "$YARN_SETTINGS"
	for library in libexpat.so.1 libyaml-0.so.2; do write_file "$O/$library" ''; done
	LD_LIBRARY_PATH=$O run -0 hedgefs run sh -c '! grep -Rs kept ~'
	for file in .m2/settings.xml .yarnrc.yml; do holds "$output" "$HOME/$file is left out: to read it, install libexpat"; done
	same "$(fenced 'grep -Rls kept ~ | wc -l')" 2
}

@test "a tool is not sent to the proxy that the relay goes through" {
	write_file "$HOME/.m2/settings.xml" "$MAVEN_SETTINGS"
	write_file "$HOME/.gradle/gradle.properties" "$GRADLE_SETTINGS"
	write_file "$HOME/.npmrc" https-proxy=http://proxy.invalid
	write_file "$HOME/.yarnrc.yml" 'httpsProxy: http://proxy.invalid'
	count() { hedgefs run -q "$@" sh -c 'grep -Rls proxy.invalid ~ | wc -l'; }
	same "$(count --allow-host proxy.invalid)" 4
	export https_proxy=http://127.0.0.1:1
	same "$(count --allow-host example.invalid)" 0
	same "$(count)" 4
}

@test "a copy follows the host and is no change, until a command changes it" {
	fenced true
	write_file "$HOME/.npmrc" a=1
	same "$(hedgefs run tail -1 "$HOME/.npmrc" 2>&1)" a=1
	write_file "$HOME/.npmrc" a=2
	same "$(hedgefs run tail -1 "$HOME/.npmrc" 2>&1)" a=2
	fenced 'echo a=own >>~/.npmrc'
	touch -d '+1 minute' "$HOME/.npmrc"
	run -0 hedgefs run tail -1 "$HOME/.npmrc"
	holds "$output" 'the private home has one of its own'
	same "${lines[-1]}" a=own
	hedgefs undo
	same "$(fenced 'tail -1 ~/.npmrc')" a=2
	rm "$HOME/.npmrc"
	fenced 'test ! -e ~/.npmrc'
}

@test "settings that the rules hide, or that link to a credential, stay out" {
	write_file "$HOME/.cargo/config.toml" 'a = "sesame"'
	write_file "$HOME/.aws/credentials" 'a=sesame'
	mkdir -p "$XDG_CONFIG_HOME/go" && ln -s "$HOME/.aws/credentials" "$XDG_CONFIG_HOME/go/env"
	git config --global alias.a sesame
	rules '[read]' 'hide = ~/.cargo/config.toml' 'deny = ~/.gitconfig'
	same "$(fenced '! grep -Rs sesame ~; git config user.name')" Test
}

@test "settings that a command can write choose no file to copy" {
	write_file "$HOME/notes" $'[user]\nname = Other\n[a]\nb = sesame'
	printf '[http]\ncainfo = "~/notes"\n' >cargo.toml
	printf '[include]\npath = ~/notes\n' >gitconfig
	mkdir "$HOME/.cargo"
	ln -s "$W/cargo.toml" "$HOME/.cargo/config.toml"
	ln -sf "$W/gitconfig" "$HOME/.gitconfig"
	same "$(fenced '! grep -Rs sesame ~; git config user.name')" Other
}

@test "git has every setting but the secret and unusable ones" {
	for setting in merge.conflictStyle=diff3 rebase.autoStash=true rerere.enabled=true alias.keys='log -1' \
		url.ssh://git@example.invalid/.insteadOf=x: interactive.singleKey=true 'branch.auth/a"b.remote=o'; do
		git config --global "${setting%%=*}" "${setting#*=}"
	done
	wanted=$(git config --list)
	for setting in github.token=sesame sendemail.smtpPass=sesame http.https://example.invalid.extraHeader=sesame \
		credential.https://example.invalid.helper=sesame core.fsmonitor=true alias.x='!curl -H "Bearer sesame"'; do
		git config --global "${setting%%=*}" "${setting#*=}"
	done
	same "$(fenced 'git config --list')" "$wanted"
}

@test "git has the user's attributes and template, but no file that holds a secret" {
	git init -q
	write_file "$XDG_CONFIG_HOME/git/attributes" '*.bin -diff'
	write_file "$HOME/message" subject
	write_file "$HOME/key" '-----BEGIN OPENSSH PRIVATE KEY----- sesame'
	git config --global commit.template '~/message'
	git config --global mailmap.file '~/key'
	run -0 hedgefs run sh -c 'git check-attr diff a.bin; cat "$(git config commit.template)"; ! grep -Rs sesame ~'
	holds "$output" $'a.bin: diff: unset\nsubject'
	holds "$output" "$HOME/key, which your settings name, is left out: it holds a secret"
}

@test "the user's global hook rejects a commit as it does outside" {
	git init -q
	write_file "$HOME/dotfiles/check" $'#!/bin/sh\necho rejected; exit 1' 755
	write_file "$HOME/dotfiles/notes" sesame
	write_file "$HOME/hooks/.env" sesame
	ln -s ../dotfiles/check "$HOME/hooks/pre-commit"
	git config --global core.hooksPath '~/hooks'
	run -1 git commit --allow-empty -m one
	run -1 fenced 'git commit --allow-empty -m one'
	same "$output" rejected
	fenced '! grep -Rs sesame ~; ! touch ~/hooks/new'
}

@test "hooks that cannot be shown are told" {
	mkdir "$HOME/hooks"
	git config --global core.hooksPath '~/hooks'
	git config --global include.path "$W/included"
	run -0 hedgefs run true
	holds "$output" "git will not run your hooks in $HOME/hooks; to let it, add --ro"
	same "$(hedgefs run --ro "$HOME/hooks" true 2>&1)" ''
}

@test "settings that a run in another workspace wrote choose no cache and no file" {
	write_file "$HOME/papers/a" sesame
	write_file "$O/pip.conf" '[global]'
	mkdir -p "$XDG_CONFIG_HOME/pip" && ln -s "$O/pip.conf" "$XDG_CONFIG_HOME/pip"
	hedgefs run -q -C "$O" sh -c 'printf "cache-dir = ~/papers\ncert = ~/papers/a\n" >>"$O/pip.conf"'
	run -0 hedgefs run sh -c '! grep -Rs sesame ~'
	holds "$output" "$HOME/papers is left out, since a run could have written $O/pip.conf"
}

@test "a proxy's password stays out when its address has no scheme" {
	write_file "$HOME/.cargo/config.toml" $'[http]\nproxy = "me:sesame@proxy.invalid:8080"'
	write_file "$HOME/.npmrc" 'proxy=plain.invalid:8080'
	git config --global http.proxy me:sesame@proxy.invalid
	export ALL_PROXY=me:sesame@proxy.invalid:8080
	same "$(fenced '! grep -Rs sesame ~ /proc/self/environ && tail -1 ~/.npmrc')" proxy=plain.invalid:8080
}
