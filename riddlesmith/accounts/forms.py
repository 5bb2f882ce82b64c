from django.contrib.auth.forms import UserCreationForm
from django.forms import modelform_factory

from riddlesmith.accounts.models import Token, User

JoinForm = modelform_factory(User, UserCreationForm, fields=["username"])
TokenForm = modelform_factory(Token, fields=["name"])
