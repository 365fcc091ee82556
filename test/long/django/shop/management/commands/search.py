import re

from django.contrib.auth.models import User
from django.core.management import BaseCommand
from django.test import Client


class Command(BaseCommand):
    help = "Prints the titles that the admin site finds for a word."

    def add_arguments(self, parser):
        parser.add_argument("word")

    def handle(self, word, **options):
        browser = Client()
        browser.force_login(User.objects.earliest("id"))
        page = browser.get("/admin/shop/ticket/", {"q": word}).content.decode()
        return "\n".join(re.findall(r"About [\w ]+", page))
