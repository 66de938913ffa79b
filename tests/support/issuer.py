"""A small OAuth issuer on loopback. It signs in whoever `subject` names, without asking."""

import base64
import hashlib
import json
import secrets
import time
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl, urlencode, urlsplit

import jwt
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

from tests.support.scripted_model import LoopbackServer

_MAKERS = {
    "RS256": lambda: rsa.generate_private_key(65537, 2048),
    "ES256": lambda: ec.generate_private_key(ec.SECP256R1()),
    "EdDSA": ed25519.Ed25519PrivateKey.generate,
}


class Key:
    def __init__(self, algorithm="ES256", name=None):
        self.algorithm, self.name, self.private = (
            algorithm,
            name or secrets.token_hex(4),
            _MAKERS[algorithm](),
        )

    def publish(self):
        public = jwt.get_algorithm_by_name(self.algorithm).to_jwk(self.private.public_key(), as_dict=True)
        return public | {"kid": self.name, "use": "sig"}


class Issuer(LoopbackServer):
    def __init__(self, path=""):
        super().__init__(_Handler)
        self.name, self.keys, self.subject = self.url + path, [Key("RS256")], "ada"
        self.metadata_path = f"/.well-known/oauth-authorization-server{path}"
        self.grants, self.key_fetches, self.is_down = {}, 0, False

    def describe(self):
        return {
            "issuer": self.name,
            **{
                f"{name}_endpoint": f"{self.url}/{name}"
                for name in ("authorization", "token", "registration")
            },
            "jwks_uri": f"{self.url}/keys",
            "response_types_supported": ["code"],
            "grant_types_supported": ["authorization_code"],
            "code_challenge_methods_supported": ["S256"],
            "token_endpoint_auth_methods_supported": ["none"],
        }

    def claim(self, audience, **changes):
        """The claims of a token. One that is changed to None is left out."""
        claims = {"iss": self.name, "sub": self.subject, "aud": audience, "exp": int(time.time()) + 600}
        return {name: value for name, value in (claims | changes).items() if value is not None}

    def sign(self, audience, key=None, **changes):
        key = key or self.keys[-1]
        return jwt.encode(self.claim(audience, **changes), key.private, key.algorithm, {"kid": key.name})


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        issuer, (_, _, path, query, _) = self.server, urlsplit(self.path)
        if issuer.is_down:
            self._answer({}, 503)
        elif path == issuer.metadata_path:
            self._answer(issuer.describe())
        elif path == "/keys":
            issuer.key_fetches += 1
            self._answer({"keys": [key.publish() for key in issuer.keys]})
        elif path == "/authorization":
            asked, code = dict(parse_qsl(query)), secrets.token_hex(8)
            issuer.grants[code] = asked
            back = urlencode({"code": code, "state": asked["state"], "iss": issuer.name})
            self._answer({}, 302, Location=f"{asked['redirect_uri']}?{back}")
        else:
            self._answer({}, 404)

    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"])).decode()
        if self.path == "/registration":
            self._answer(
                json.loads(body) | {"client_id": "client", "token_endpoint_auth_method": "none"}, 201
            )
            return
        form = dict(parse_qsl(body))
        asked = self.server.grants.pop(form["code"])
        challenge = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest())
        assert challenge.decode().rstrip("=") == asked["code_challenge"]
        token = self.server.sign(form["resource"], scope=asked.get("scope"))
        self._answer({"access_token": token, "token_type": "Bearer", "expires_in": 600})

    def _answer(self, document, status=200, **headers):
        body = json.dumps(document).encode()
        self.send_response(status)
        for name, value in {
            "Content-Type": "application/json",
            "Content-Length": len(body),
            **headers,
        }.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
